"use strict";
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const form = element("controls");
const SLACK = 1e-12; // as in the library, so that both pick the same point
const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;
const share = (id) => Number((element(id).valueAsNumber / 100).toPrecision(12));
const cases = (part) => Math.round(10000 * part).toLocaleString("en");
let chart = null;

function settings() {
  const prevalence = share("prevalence");
  const falseAlarm = element("false-alarm-cost").valueAsNumber;
  const miss = element("miss-cost").valueAsNumber;
  const perFpr = (1 - prevalence) * falseAlarm;
  const perMiss = prevalence * miss;
  const cost = (point) => perFpr * data.fpr[point] + perMiss * (1 - data.tpr[point]);
  const byBudget = form.elements.aim.value === "budget";
  return { budget: share("budget"), prevalence, falseAlarm, miss, perFpr, perMiss, cost, byBudget };
}

function bestPoint({ byBudget, budget, cost }) {
  if (byBudget) return data.fpr.findLastIndex((fpr) => fpr <= budget * (1 + SLACK));
  const costs = data.fpr.map((_, point) => cost(point));
  const least = Math.min(...costs);
  return costs.findIndex((each) => each <= least * (1 + SLACK));
}

function aimFlags({ byBudget, budget, falseAlarm, miss, prevalence }) {
  if (byBudget) return `--max-fpr ${budget}`;
  return `--false-alarm-cost ${falseAlarm} --miss-cost ${miss} --prevalence ${prevalence}`;
}

function showOutcome(given, point) {
  const [fpr, tpr, positive] = [data.fpr[point], data.tpr[point], given.prevalence];
  const texts = {
    fpr: percent(fpr),
    tpr: percent(tpr),
    cost: Number(given.cost(point).toPrecision(3)),
    label: data.labels ? ` (${data.labels[point]})` : "",
    caught: cases(positive * tpr),
    missed: cases(positive * (1 - tpr)),
    "false-alarms": cases((1 - positive) * fpr),
    cleared: cases((1 - positive) * (1 - fpr)),
    command: `${data.command} ${aimFlags(given)}`,
  };
  for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
}

function showOnChart({ perFpr, perMiss }, point) {
  const [fpr, tpr] = [data.fpr[point], data.tpr[point]];
  const line = perMiss
    ? { x: [0, 1], y: [0, 1].map((x) => tpr + (perFpr / perMiss) * (x - fpr)) }
    : { x: [fpr, fpr], y: [0, 1] };
  chart.document.get_model_by_name("point").data = { x: [fpr], y: [tpr] };
  chart.document.get_model_by_name("cost").data = line;
  if (fpr > chart.x_range.end) zoomTo(Math.min(1, 1.5 * fpr));
}

function zoomTo(end) {
  chart.x_range.setv({ start: -end / 100, end });
  element("zoom").textContent = end < 1 ? "Show the whole curve" : "Zoom in";
}

function update() {
  const given = settings();
  const valid = form.checkValidity() && given.perFpr + given.perMiss > 0;
  element("problem").hidden = valid;
  element("outcome").hidden = !valid;
  if (!valid) return;
  const point = bestPoint(given);
  element("slider").value = Math.log10(100 * given.budget);
  showOutcome(given, point);
  if (chart) showOnChart(given, point);
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  if (target.id === "slider") element("budget").value = Number((10 ** target.value).toPrecision(2));
  if (target.id === "slider" || target.id === "budget") form.elements.aim.value = "budget";
  if (target.id.endsWith("-cost")) form.elements.aim.value = "costs";
  update();
});
element("zoom").addEventListener("click", () => zoomTo(chart.x_range.end < 1 ? 1 : data.zoom));
update();

Bokeh.embed.embed_item(data.chart, "chart").then((views) => {
  const [view] = views.roots;
  chart = view.model;
  update();
  // The canvas cannot redraw in time for the paper's width, so a picture of it is printed.
  const snapshot = () => (element("printed").src = view.export().canvas.toDataURL());
  addEventListener("beforeprint", snapshot);
  view.ready.then(() => {
    snapshot();
    document.body.dataset.ready = "yes";
  });
});

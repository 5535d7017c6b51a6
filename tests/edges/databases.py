"""Loading rows into real databases and running a statement there."""

import contextlib
import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile

import pytest


def column_types(rows, types=None):
    kinds = {bool: "BOOLEAN", str: "TEXT", float: "DOUBLE PRECISION", int: "BIGINT"}
    found = {
        name: kinds[type(next(v for v in values if v is not None))] for name, values in rows.items()
    }
    return found | (types or {})


def load(connection, mark, rows, types=None):
    columns = [
        '"' + name.replace('"', '""') + f'" {kind}'
        for name, kind in column_types(rows, types).items()
    ]
    connection.execute("DROP TABLE IF EXISTS cases")
    connection.execute(f"CREATE TABLE cases ({', '.join(columns)})")
    if mark is None:  # DuckDB takes single rows very slowly
        connection.register("given", pytest.importorskip("pyarrow").table(rows))
        connection.execute("INSERT INTO cases SELECT * FROM given")
        return
    insert = f"INSERT INTO cases VALUES ({', '.join([mark] * len(rows))})"
    cursor = connection.cursor() if mark == "%s" else connection
    cursor.executemany(insert, list(zip(*rows.values())))


def run(connection, sql):
    cursor = connection.execute(sql)
    return [column[0] for column in cursor.description], cursor.fetchall()


@contextlib.contextmanager
def duckdb_database():
    with pytest.importorskip("duckdb").connect() as connection:
        yield connection, None


@contextlib.contextmanager
def sqlite_database():
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        yield connection, "?"


@contextlib.contextmanager
def postgres_database():
    """A server of our own on loopback. It refuses to run as root."""
    psycopg = pytest.importorskip("psycopg")
    initdb = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=shutil.which("initdb"))
    if not initdb:
        pytest.skip("needs PostgreSQL")
    pg_ctl = os.path.join(os.path.dirname(initdb), "pg_ctl")
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        if user:
            shutil.chown(folder, user)

        def call(*command):
            subprocess.run(
                [*command, "-D", "data"],
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        call(initdb, "-A", "trust", "-U", "tester", "-E", "UTF8", "--no-locale", "--no-sync")
        call(pg_ctl, "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            with psycopg.connect(
                host="127.0.0.1", port=port, user="tester", dbname="postgres", autocommit=True
            ) as connection:
                yield connection, "%s"
        finally:
            call(pg_ctl, "stop", "-m", "immediate")


DATABASES = {"duckdb": duckdb_database, "sqlite": sqlite_database, "postgres": postgres_database}

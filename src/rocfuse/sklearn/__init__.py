"""rocfuse as a scikit-learn classifier, and scorers for model selection."""

from rocfuse.sklearn.classifier import NeymanPearsonClassifier
from rocfuse.sklearn.scoring import detection_scorer, partial_auc_scorer

__all__ = ["NeymanPearsonClassifier", "detection_scorer", "partial_auc_scorer"]

"""The published figures, and how each data set is trained on here."""

from dataclasses import dataclass

ENCODERS = ("bilstm", "cnn", "average")
CONTROL = "uniform"  # the BiLSTM, with its attention frozen at 1/n
MEASURES = ("accuracy", "tau_gradient", "tau_loo")

# Additive attention, from the result files in github.com/successar/AttentionExplanation. In the order of MEASURES.
PUBLISHED = {
    "sst2": {"bilstm": (0.81, 0.35, 0.29), "cnn": (0.82, 0.48, 0.35), "average": (0.81, 0.61, 0.62)},
    "imdb": {"bilstm": (0.90, 0.44, 0.34), "cnn": (0.90, 0.45, 0.29), "average": (0.88, 0.67, 0.58)},
    "agnews": {"bilstm": (0.96, 0.39, 0.37), "cnn": (0.96, 0.49, 0.36), "average": (0.95, 0.77, 0.51)},
    "babi1": {"bilstm": (1.00, 0.25, 0.16), "cnn": (0.89, 0.24, 0.16), "average": (0.44, 0.72, 0.73)},
    "snli": {"bilstm": (0.78, 0.31, 0.29), "cnn": (0.77, 0.23, 0.26), "average": (0.75, 0.58, 0.59)},
}


@dataclass(frozen=True)
class Setup:
    epochs: int
    examples: int = 256  # audited; accuracy is always on the whole test set
    max_length: int = 1024
    embedding_size: int | None = None
    hidden_size: int = 128  # the authors' CNN has twice this many channels, as many as their BiLSTM's states
    pretrained: bool = True
    columns: tuple[str, str | None] = ("text", None)


# Cheapest first. The epochs, and IMDB's length and sample, are what one core can do in about half an hour.
SETUPS = {
    "sst2": Setup(epochs=4, examples=512),
    "agnews": Setup(epochs=4),
    "babi1": Setup(epochs=20, embedding_size=50, hidden_size=32, pretrained=False, columns=("context", "question")),
    "snli": Setup(epochs=2, columns=("premise", "hypothesis")),
    "imdb": Setup(epochs=2, examples=64, max_length=200),
}

"""The tasks: which number is explained, and how well the model does. Each file is one task."""

from auditor._core.task import Task
from auditor._models.targets.answers import Answers
from auditor._models.targets.classes import Classes
from auditor._models.targets.generation import Generation
from auditor._models.targets.multi_label import MultiLabel
from auditor._models.targets.score import Score
from auditor._models.targets.tags import Tags

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classes, MultiLabel, Score, Tags, Answers, Generation)}

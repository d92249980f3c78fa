"""The networks that a recipe or checkpoint can name."""

from typing import TypeAlias

from seld_train.networks.papers.ein import EinSettings
from seld_train.networks.papers.einv2 import Einv2Settings
from seld_train.networks.papers.pldiset import PldisetSettings
from seld_train.networks.papers.seldnet import SeldnetSettings
from seld_train.networks.pldiset_edge import EdgeSettings
from seld_train.networks.teacher import TeacherSettings

NetworkSettings: TypeAlias = (
    EdgeSettings | TeacherSettings | EinSettings | Einv2Settings | PldisetSettings | SeldnetSettings
)

"""One training step, for Lightning."""

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn
from torch.utils.data import DataLoader

from seld_train.data.loading import Batch, TrainingExamples
from seld_train.data.sources import Source
from seld_train.fitting.losses import loss_terms
from seld_train.fitting.masking import mask_stripes
from seld_train.fitting.optimizer import Muon
from seld_train.networks.base import Network
from seld_train.networks.memory import Memory
from seld_train.recipe import TrainingSettings

_WARM_UP_SHARE = 0.02
_DECAY_SHARE = 0.6
_NAMING_WEIGHT = 0.3


class Task(LightningModule):
    """Where the network offers an embedding, a layer that is dropped afterwards names every sound in it."""

    def __init__(self, network: Network, source: Source, settings: TrainingSettings) -> None:
        super().__init__()
        self.network, self.source, self.settings = network, source, settings
        self.frames = network.window or settings.clip_frames
        self.name_kinds = nn.Linear(network.embedding_size, source.kinds) if network.embedding_size else None
        if self.name_kinds:
            nn.init.constant_(self.name_kinds.bias, -4.0)

    def train_dataloader(self) -> DataLoader[Batch]:
        # A resumed run starts at a later step, and so draws new examples.
        seed = [self.settings.seed, self.global_step, self.global_rank]
        features = self.network.features if self.device.type == "cpu" else None
        examples = TrainingExamples(self.source, self.frames, seed, features)
        return DataLoader(examples, self.settings.batch_size, num_workers=self.settings.workers)

    def training_step(self, batch: Batch) -> Tensor:
        network, settings = self.network, self.settings
        with torch.autocast(self.device.type, enabled=False):
            features = batch.inputs if self.device.type == "cpu" else network.features(batch.inputs, Memory())
        tracks = network.infer(mask_stripes(features, settings.masks) if settings.masks else features, Memory())
        tracks = tracks.from_frame(network.look_ahead)
        classes, directions, kinds = (target[:, : tracks.scores.shape[1]] for target in batch[1:])
        with torch.autocast(self.device.type, enabled=False):
            terms = loss_terms(network.objective, tracks, classes, directions, settings.assignment_frames)
        if self.name_kinds:
            named = self.name_kinds(tracks.raw["embedding"]).float()
            terms["naming"] = nn.functional.binary_cross_entropy_with_logits(named, kinds) * (
                _NAMING_WEIGHT * kinds.shape[2]
            )
        self.log_dict(terms)
        return torch.stack(list(terms.values())).sum()

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        settings = self.settings
        optimizer = (
            Muon(self, settings.learning_rate, settings.weight_decay)
            if settings.optimizer == "muon"
            else torch.optim.AdamW(self.parameters(), settings.learning_rate, weight_decay=settings.weight_decay)
        )

        def rate(step: int) -> float:
            done = step / settings.steps
            if settings.rate_drops is None:
                return min(1.0, (done + 1 / settings.steps) / _WARM_UP_SHARE, max(0, 1 - done) / _DECAY_SHARE)
            return min([1.0, *(factor for share, factor in settings.rate_drops if done >= share)])

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

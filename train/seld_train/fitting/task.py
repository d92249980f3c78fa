"""One training step, for Lightning."""

from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor, nn
from torch.utils.data import DataLoader

from seld.errors import SettingsError
from seld_train.data.device_mixing import Mixer, Order, Orders
from seld_train.data.example import UNLABELLED
from seld_train.data.loading import Batch, TrainingExamples
from seld_train.data.sources import Source
from seld_train.data.synthetic import SyntheticScenes
from seld_train.fitting.distilling import Distillation
from seld_train.fitting.history import History
from seld_train.fitting.inheriting import Teacher
from seld_train.fitting.losses import loss_terms, presence_loss
from seld_train.fitting.masking import mask_stripes
from seld_train.fitting.optimizer import Muon
from seld_train.networks.base import Network
from seld_train.networks.memory import Memory
from seld_train.recipe import TrainingSettings

_WARM_UP_SHARE = 0.02
_DECAY_SHARE = 0.6
_PRETRAINED_RATE = 0.02  # of the learning rate
_NAMING_WEIGHT = 0.3
_REHEARSAL_WEIGHT = 2.0


class Task(LightningModule):
    """Where the network offers an embedding, a layer that is dropped afterwards names every sound in it."""

    def __init__(self, network: Network, source: Source, settings: TrainingSettings, teacher: Teacher | None) -> None:
        super().__init__()
        self.network, self.source, self.settings = network, source, settings
        self.history = History()
        self.frames = network.window or settings.clip_frames
        try:
            self._frozen = [network.get_submodule(name).requires_grad_(False) for name in settings.frozen]
        except AttributeError as error:
            raise SettingsError(f"training.frozen: {error}") from None
        self._teacher = teacher
        naming = network.embedding_size and not teacher
        self.name_kinds = nn.Linear(network.embedding_size, source.kinds) if naming else None
        if self.name_kinds:
            nn.init.constant_(self.name_kinds.bias, -4.0)
        self._distillation = (
            Distillation(settings.distil_from, network, source.classes) if settings.distil_from else None
        )
        self._mixer = Mixer()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = asdict(self.history)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = History(**checkpoint["history"])

    def train_dataloader(self) -> DataLoader[Batch] | DataLoader[Order]:
        # A resumed run starts at a later step, and so draws new examples.
        seed = [self.settings.seed, self.global_step, self.global_rank]
        if self.device.type != "cpu" and isinstance(self.source, SyntheticScenes):
            orders = Orders(self.source, self.frames, seed, self.settings.batch_size)
            return DataLoader(orders, None, num_workers=self.settings.workers)
        features = self.network.features if self.device.type == "cpu" else None
        examples = TrainingExamples(self.source, self.frames, seed, features)
        return DataLoader(examples, self.settings.batch_size, num_workers=self.settings.workers)

    def on_after_batch_transfer(self, batch: Batch | Order, dataloader_idx: int) -> Batch:
        return self._mixer.mix(batch) if isinstance(batch, Order) else batch

    def training_step(self, batch: Batch) -> Tensor:
        network, settings = self.network, self.settings
        for layer in self._frozen:
            layer.eval()  # batch norms keep their statistics too
        with torch.autocast(self.device.type, enabled=False):
            features = batch.inputs if self.device.type == "cpu" else network.features(batch.inputs, Memory())
        features = mask_stripes(features, settings.masks) if settings.masks else features
        features = features.contiguous(memory_format=torch.channels_last)
        answers = network.infer(features, Memory())
        unlabelled = batch.classes[:, 0, 0] == UNLABELLED
        labelled = ~unlabelled if self._teacher else slice(None)
        tracks = answers.from_frame(network.look_ahead, labelled)
        classes, directions, kinds = (target[labelled, : tracks.scores.shape[1]] for target in batch[1:])
        tracks = self._teacher.spared(tracks, classes) if self._teacher else tracks
        with torch.autocast(self.device.type, enabled=False):
            terms = loss_terms(network.objective, tracks, classes, directions, settings.assignment_frames)
            if settings.presence:
                terms["presence"] = settings.presence * presence_loss(tracks.raw["logits"], classes)
        if self._teacher:
            rehearsed = answers.from_frame(network.look_ahead, unlabelled)
            terms["rehearsal"] = _REHEARSAL_WEIGHT * self._teacher.loss(
                features[unlabelled], rehearsed, settings.presence
            )
        if self._distillation:
            terms |= self._distillation.loss_terms(features[labelled], tracks, settings.assignment_frames)
        if self.name_kinds:
            named = self.name_kinds(tracks.raw["embedding"]).float()
            terms["naming"] = nn.functional.binary_cross_entropy_with_logits(named, kinds) * (
                _NAMING_WEIGHT * kinds.shape[2]
            )
        self.log_dict(terms)
        return torch.stack(list(terms.values())).sum()

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        with self._teacher.hastening(self.network) if self._teacher else nullcontext():
            super().optimizer_step(*arguments, **options)

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        settings = self.settings
        layers = self.network.pretrained_layers if settings.pretrained else ()
        pretrained = dict.fromkeys(
            weight for name in layers for weight in self.network.get_submodule(name).parameters()
        )
        weights = [weight for weight in self.parameters() if weight not in pretrained]
        optimizer = (
            Muon(weights, settings.learning_rate, settings.weight_decay)
            if settings.optimizer == "muon"
            else torch.optim.AdamW(weights, settings.learning_rate, weight_decay=settings.weight_decay)
        )
        if pretrained:
            slow = settings.learning_rate * _PRETRAINED_RATE
            optimizer.add_param_group({"params": list(pretrained), "lr": slow, "weight_decay": 0.0})

        def rate(step: int) -> float:
            done = self.history.done(step, settings)
            if settings.rate_drops is None:
                return min(1.0, self.history.done(step + 1, settings) / _WARM_UP_SHARE, (1 - done) / _DECAY_SHARE)
            return min([1.0, *(factor for share, factor in settings.rate_drops if done >= share)])

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

"""What the worker has found out about its device."""

from dataclasses import dataclass

from matsmith.contract.progress import describe_duration


@dataclass(frozen=True)
class Diagnosis:
    device: str
    """As torch names it, such as `cuda` or `cpu`."""
    name: str
    precision: str
    draft_seconds: float
    """About how long a 512 draft of the published model takes there."""
    faults: str = ""
    """Why a GPU that is present is not used."""

    @property
    def has_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def text(self) -> str:
        if self.has_gpu:
            return f"Ready on {self.name}."
        slow = f"A StableMaterials draft takes about {describe_duration(self.draft_seconds)}"
        return f"No usable GPU. {slow} on the CPU. {self.faults}".strip()

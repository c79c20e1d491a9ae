"""An event model's variant, and how it is trained."""

from dataclasses import dataclass

from polylm_torch.errors import InputError, require_whole
from polylm_torch.event_model.roles import ROLES

MOST_WIDTH = 2048
MOST_WORDS = 1_000_000


@dataclass(frozen=True)
class EventSettings:
    """`polylm_torch.events` explains them."""

    width: int = 256
    most_words: int = 50_000
    shared: bool = False
    frozen: bool = False
    role_vectors: int | str = "product"
    epochs: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_whole("width", self.width, 2, MOST_WIDTH)
        require_whole("most_words", self.most_words, 2, MOST_WORDS)
        require_whole("seed", self.seed, 0, 2**32)
        if self.epochs is not None:
            require_whole("epochs", self.epochs, least=1)
        if not isinstance(self.role_vectors, str):
            require_whole("role_vectors", self.role_vectors, 1, MOST_WIDTH)
        elif self.role_vectors not in ("product", "one_hot"):
            raise InputError(f"role_vectors is 'product', 'one_hot' or a width, not {self.role_vectors!r:.40}")

    @property
    def head_width(self) -> int:
        return self.width if self.shared else 2 * self.width

    @property
    def joined_width(self) -> int:
        """Of a role's vector that is joined to the word's. It is 0 for one that multiplies it."""
        if isinstance(self.role_vectors, str):
            return len(ROLES) if self.role_vectors == "one_hot" else 0
        return self.role_vectors

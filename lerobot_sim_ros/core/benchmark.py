"""Defines the settings from which a simulator is built."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Self

from .settings import Json

LOOKS = DEMONSTRATIONS, LEROBOT_EVAL = "demonstrations", "lerobot_eval"


@dataclass(frozen=True)
class Benchmark:
    """Holds lerobot's `--env.*` flags as plain data, from which any process can build the simulator."""

    type: str = ""
    sim: Json = field(default_factory=dict)  # The keyword arguments of lerobot's SimSettings.
    server: Json | None = None  # lerobot's EnvClientConfig for a served simulator. It is stored as {}, for privacy.
    plugins: list[str] = field(default_factory=list)  # The packages that register the env.
    task_ids: list[int] | None = None  # The tasks to run, where a server offers more.
    look: str = ""  # How textures are rendered: one of LOOKS. If it is empty, the simulator chooses.
    components: Json | None = None  # Each component's role and unit. If it is None, the benchmark declares them.

    def matching(self, stored: "Benchmark") -> Self:
        """Return a copy of these settings that takes two fields from the `stored` settings of an earlier run.

        The fields are `look` (how textures are rendered) and `components` (the role and unit of each state and action
        component).
        """
        return replace(self, look=stored.look, components=stored.components)

    def to_json(self) -> Json:
        """Return these simulator settings as JSON.

        The field `look` (how textures are rendered) is omitted if it is unset or selects lerobot-eval's rendering. The
        field `components` is omitted if it is empty.
        """
        content = asdict(self)
        if self.look in ("", LEROBOT_EVAL):
            del content["look"]
        if not self.components:
            del content["components"]
        return content

    @classmethod
    def from_json(cls, content: Json) -> Self:
        """Build a benchmark from its stored JSON. Entries that are not fields of this class are ignored."""
        given = {item.name: content[item.name] for item in fields(cls) if item.name in content}
        return cls(**{"look": LEROBOT_EVAL, "components": {}, **given})

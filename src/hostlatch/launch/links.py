"""The two launch URLs, and the only text that ever shows them."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `hostlatch url` starts faster without the gate.
    from hostlatch.activation import Gate


@dataclass(frozen=True, repr=False)
class Links:
    name: str
    private: str
    numeric: str

    @classmethod
    def of(cls, gate: "Gate", address: str, port: int) -> "Links":
        rest = f":{port}/?token={gate.token}"
        host = f"[{address}]" if ":" in address else address
        return cls(gate.name, f"http://{gate.private_hostname(port)}{rest}", f"http://{host}{rest}")

    def as_text(self) -> str:
        return (
            f"Open {self.name}: {self.private}\n"
            f"For scripts, and browsers that cannot resolve *.localhost: {self.numeric}"
        )

    def as_json(self, port: int, pid: int) -> str:
        urls = {"url": self.private, "numericUrl": self.numeric}
        return json.dumps({"name": self.name, "port": port, "pid": pid, **urls})

"""The two launch URLs, and the only text that ever shows them."""

from dataclasses import dataclass

from hostlatch.activation import Gate


@dataclass(frozen=True, repr=False)
class Links:
    name: str
    private: str
    numeric: str

    @classmethod
    def of(cls, gate: Gate, address: str, port: int) -> "Links":
        rest = f":{port}/?token={gate.token}"
        host = f"[{address}]" if ":" in address else address
        return cls(gate.name, f"http://{gate.private_hostname(port)}{rest}", f"http://{host}{rest}")

    def announcement(self) -> str:
        return (
            f"Open {self.name}: {self.private}\n"
            f"For scripts, and browsers that cannot resolve *.localhost: {self.numeric}\n"
        )

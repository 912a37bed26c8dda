"""One figure over several workloads: sonde's value, a peer's, their ratio, and the limit."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Limit:
    bound: float
    on_ratio: bool = False  # else on sonde's own value
    at_least: bool = False

    def holds(self, ours: float, theirs: float | None) -> bool:
        bound = self.bound * (theirs or 0) if self.on_ratio else self.bound
        return ours >= bound if self.at_least else ours <= bound

    def __str__(self) -> str:
        subject = "ratio" if self.on_ratio else "sonde"
        return f"{subject} {'>=' if self.at_least else '<='} {self.bound:.3g}"


@dataclass
class Table:
    title: str
    peer: str = ""
    limit: Limit | None = None
    decimals: int = 0
    rows: list[tuple[str, float, float | None]] = field(default_factory=list)

    def add(self, name: str, ours: float, theirs: float | None = None) -> None:
        self.rows.append((name, ours, theirs))

    def misses(self) -> list[str]:
        return [name for name, ours, theirs in self.rows
                if self.limit and not self.limit.holds(ours, theirs)]

    def __str__(self) -> str:
        def line(name: str, ours: str, theirs: str, ratio: str, limit: str) -> str:
            return f"  {name:<12}{ours:>8}{theirs:>12}{ratio:>9}   {limit}".rstrip()

        def number(value: float | None) -> str:
            return "" if value is None else f"{value:,.{self.decimals}f}"

        head = line("", "sonde", self.peer, self.peer and "ratio", "limit" if self.limit else "")
        lines = [self.title, head]
        for name, ours, theirs in self.rows:
            ratio = f"{ours / theirs:.3f}" if theirs else ""
            verdict = "MISSED" if name in self.misses() else "ok"
            limit = f"{self.limit}  {verdict}" if self.limit else ""
            lines.append(line(name, number(ours), number(theirs), ratio, limit))
        return "\n".join(lines)

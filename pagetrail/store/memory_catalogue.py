"""The catalogue in this process. base.py says what its methods promise."""

from collections import defaultdict
from collections.abc import Collection

from pagetrail.core.catalogue import NEVER, Changes, Entry, is_hide
from pagetrail.store.base import CatalogueState
from pagetrail.store.catalogue import part_of
from pagetrail.store.leases import new_token


class MemoryCatalogue:
    def __init__(self) -> None:
        self.state = CatalogueState()
        self._parts: dict[int, dict[str, Entry]] = defaultdict(dict)
        self._versions: dict[int, bytes] = {}
        self._gone: set[str] = set()

    def put(self, changes: Changes, now_ms: int) -> None:
        token, closed_by = new_token().encode(), max(now_ms, self.state.fence_ms)
        for key, new in changes.items():
            part = self._parts[part_of(key)]
            old = part.pop(key, None)
            if new:
                part[key] = new
            closed, closes = (entry.closes_ms if entry else NEVER for entry in (old, new))
            declared = 0 if is_hide(key) else bool(new) - bool(old)
            if new != old:
                self._versions[part_of(key)], self.state = token, self.state._replace(version=token)
            if declared < 0 or (closes < closed and closes <= closed_by):
                self.state = self.state._replace(withdraw=token, fence_ms=closed_by + 1)
            if closes > closed_by and (declared > 0 or closed <= closed_by):
                self.state = self.state._replace(reopen=token)

    def gone(self) -> set[str]:
        return set(self._gone)

    def set_gone(self, gone: Collection[str], back: Collection[str], now_ms: int) -> None:
        token, self._gone = new_token().encode(), self._gone.union(gone).difference(back)
        self.state = self.state._replace(version=token, reopen=token if back else self.state.reopen)
        if gone:
            self.state = self.state._replace(withdraw=token, fence_ms=max(now_ms, self.state.fence_ms) + 1)

    def versions(self) -> dict[int, bytes]:
        return dict(self._versions)

    def read_part(self, part: int) -> dict[str, Entry]:
        return dict(self._parts[part])

    def any_closes(self, after_ms: int, until_ms: int) -> bool:
        return any(after_ms < each.closes_ms <= until_ms for part in self._parts.values() for each in part.values())

    def raise_fence(self, fence_ms: int) -> None:
        self.state = self.state._replace(fence_ms=max(self.state.fence_ms, fence_ms))

    def end_withdrawal(self, token: bytes, fence_ms: int) -> None:
        waiting = b"" if self.state.withdraw == token else self.state.withdraw
        self.state = self.state._replace(withdraw=waiting, withdrawn_ms=fence_ms)

    def end_reopening(self, token: bytes, now_ms: int) -> None:
        waiting = b"" if self.state.reopen == token else self.state.reopen
        self.state = self.state._replace(reopen=waiting, reopened_ms=now_ms)

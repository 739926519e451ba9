"""How much memory a query may use, and the refusal when it needs more."""

from pathlib import Path

from tallynet.base.errors import TooLarge

COARSER_UNIT = "Divide the weights by a coarser unit, or give narrower evidence on the total."

# Asking the system takes longer than a small query, so small needs are granted unasked.
_ALWAYS_GRANTED = 64 * 2**20
_SHARE_OF_AVAILABLE = 0.8
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> float:
    """Return the bytes that this process could still use, within its container and ulimit."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (text := path.read_text().strip()).isdigit():
            room.append(int(text) - used.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            room.append(address_space - used.vms)
    return _SHARE_OF_AVAILABLE * max(min(room), 0)


def fits(needed: float, limit: float | None = None) -> bool:
    """Tell whether `needed` bytes are within `limit`, by default the memory available."""
    if limit is not None:
        return needed <= limit
    return needed <= _ALWAYS_GRANTED or needed <= available_memory()


def require_memory(needed: float, what: str, advice: str, limit: float | None = None) -> None:
    """Raise `TooLarge` unless `needed` bytes fit."""
    if not fits(needed, limit):
        allowed = available_memory() if limit is None else limit
        raise TooLarge(
            f"{what} needs about {readable_bytes(needed)} of memory, "
            f"and the limit is {readable_bytes(allowed)}. {advice}"
        )


def readable_bytes(size: float) -> str:
    """Write a size in decimal units, such as "1.5 GB"."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"

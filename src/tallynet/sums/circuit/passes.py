"""One run of a tilted circuit: the memory for its two passes, and the calls that fill it."""

import math

import numpy as np

from tallynet.base.arrays import Floats
from tallynet.base.memory import COARSER_UNIT, require_memory
from tallynet.base.weight import ZERO, Weight
from tallynet.sums.circuit.backward import backward
from tallynet.sums.circuit.forward import bound_error, forward
from tallynet.sums.circuit.layout import row_bytes
from tallynet.sums.circuit.products import SCRATCH_BYTES, new_scratch
from tallynet.sums.circuit.structure import LOGS, PEAK, ROW, WINDOW, Circuit, Layout, Rows


class Run:
    """The forward pass of a circuit, which is run on creation, and its backward pass on request.

    Attributes:
        weight: The total weight of the assignments that were kept.
        error: The log of a bound on the difference from the true total weight.
        noisy_rows: How many rows went through the FFT.
    """

    def __init__(
        self,
        circuit: Circuit,
        layout: Layout,
        tilt: Floats,
        mode: int,
        depth: float,
        *,
        entries: float,
        limit: float | None,
    ) -> None:
        self._circuit, self._layout, self._mode, self._limit = circuit, layout, mode, limit
        count, self._slots = len(layout.links), circuit.axes.shape[1]
        self._entries, length = entries, int(min(entries, 2**14)) + 512
        self._check_memory(length)
        rows = Rows(
            np.empty(count, ROW), np.empty((count, self._slots), WINDOW), np.empty(int(entries))
        )
        self._scratch = new_scratch(self._slots, length)
        done, nodes = 0, len(circuit.nodes)
        while True:
            done, used = forward(
                circuit, layout, tilt, depth, mode, rows, self._scratch, done, nodes
            )
            if done == nodes:
                break
            self._grow_scratch()
            if used > len(rows.data):
                self._entries = 1.5 * used
                self._check_memory(self._scratch.flat.shape[1])
                data = np.empty(int(self._entries))
                data[: len(rows.data)] = rows.data
                rows = rows._replace(data=data)
        self._rows, self._used = rows, used
        self.noisy_rows = int(self._scratch.noisy_rows[0])
        self.error = bound_error(circuit, layout, rows.headers)
        root = rows.headers[-1]
        if root["size"] == 0:
            self.weight = ZERO
        elif mode == LOGS:
            self.weight = Weight(int(root["exponent"]), float(rows.data[root["data"]]))
        else:
            mantissa = math.ldexp(rows.data[root["data"]], -PEAK)
            self.weight = Weight(int(root["exponent"]) + PEAK, math.log2(mantissa))

    def posterior(self, mode: int) -> tuple[Floats, float]:
        """Return the posterior of each entry of the wanted leaves' tables, and the added error."""
        circuit, gradient = self._circuit, np.empty(self._used)
        out, error, node = np.zeros(len(circuit.tables)), 0.0, len(circuit.nodes) - 1
        while node >= 0:
            node, noise = backward(
                circuit, self._layout, mode, self._rows, gradient, self._scratch, out, node, -1
            )
            error += noise
            self._grow_scratch()
        if mode != LOGS:
            out *= 2.0**-PEAK
        return out, error

    def _grow_scratch(self) -> None:
        if needed := int(self._scratch.needed[0]):
            self._check_memory(1.5 * needed)
            larger = new_scratch(self._slots, int(1.5 * needed))
            self._scratch = larger._replace(noisy_rows=self._scratch.noisy_rows)

    def _check_memory(self, scratch_length: float) -> None:
        passes = 2 if self._circuit.nodes[-1]["wanted"] else 1
        needed = 8 * passes * self._entries + SCRATCH_BYTES * scratch_length
        needed += len(self._layout.links) * row_bytes(self._slots)
        what = f"Holding {self._entries:.3g} partial sums"
        require_memory(needed, what, COARSER_UNIT, self._limit)

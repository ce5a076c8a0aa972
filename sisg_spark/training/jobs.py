"""How a trainer runs its tasks: no more at once than the executors' memory can hold."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from sisg_spark.executors import Executors
from sisg_spark.ragged import deal, divide

Task = Callable[[], Any]


class Jobs(NamedTuple):
    executors: Executors
    slots: int  # how many tasks that hold a part of the weights may run at once

    def over_pieces(self, name: str, task: Callable[[range], Any], pieces: int) -> list[Any]:
        """Share the numbers of some pieces among the slots, and run `task` on each share."""
        shares = divide(range(pieces), min(pieces, self.slots))
        return self.executors.map(name, task, shares)

    def together(self, name: str, *kinds: Sequence[Task]) -> list[list[Any]]:
        """Run several kinds of task in one job, and return the results of each kind."""
        tasks = [task for kind in kinds for task in kind]
        results_by_slot = self.executors.map(name, _run_each, deal(tasks, self.slots))
        slot_in_turn = cycle([iter(results) for results in results_by_slot])
        return [[next(next(slot_in_turn)) for _ in kind] for kind in kinds]


def _run_each(tasks: list[Task]) -> list[Any]:
    return [task() for task in tasks]

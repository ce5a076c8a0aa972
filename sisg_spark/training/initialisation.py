"""The task that writes a shard's first weights."""

import numpy as np

from sisg_spark.rounds import shard_file
from sisg_spark.rounds.checkpoint import Run
from sisg_spark.rounds.plan import INPUTS
from sisg_spark.storage.location import Location
from sisg_spark.training.warm_start import Carried


def write_first_shard(folder: Location, run: Run, number: int, carried: list[Carried]) -> str:
    """Input rows start uniform within 1/dim of zero, and context rows at zero, unless carried."""
    shard, dim = run.plan.shards[number], run.size.dim
    values = np.zeros((shard.rows, dim), np.float32)
    if shard.table == INPUTS:
        np.random.default_rng([run.settings.seed, number]).random(dtype=np.float32, out=values)
        values *= 2 / dim
        values -= 1 / dim
    for rows in carried:
        rows.put_into(values)
    return shard_file.write(folder, number, values, values[:0])[0]

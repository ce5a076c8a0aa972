"""Executors that are a loop in this process: all of training, with no JVM."""

import pickle
import random
from collections import defaultdict
from functools import partial

from sisg_spark.classifiers.learning.objective import Classification
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.embeddings.objective import Embeddings
from sisg_spark.executors import Resources
from sisg_spark.sources.listing import list_input
from sisg_spark.sources.scan import Scan
from sisg_spark.sources.split_task import read_splits
from sisg_spark.sources.splits import plan_splits
from sisg_spark.storage.location import Location
from sisg_spark.training.driver import train_model


class Loop:
    """With `attempts`, every task runs that often, as under retries or speculation."""

    def __init__(self, slots=1, attempts=1, memory=16 * 10**9):
        self.slots, self.attempts, self.memory = slots, attempts, memory

    def map(self, job, task, items, *, cores=1):
        results = [[task(item) for _ in range(self.attempts)][-1] for item in items]
        return pickle.loads(pickle.dumps(results))

    def map_reduce(self, job, partitions, mappers, reducer):
        for task, count in mappers:
            shuffled = defaultdict(list)
            for blocks in random.Random(count).sample(partitions, len(partitions)):
                for partition, block in task(iter(blocks)):
                    shuffled[partition].append(block)
            assert set(shuffled) <= set(range(count))
            partitions = [shuffled[partition] for partition in range(count)]
        return self.map(job, reducer, partitions)

    def resources(self, hosts):
        return Resources(1, self.slots, self.slots, self.memory, "use more memory")

    def locate(self, path):
        return Location.of(path)

    def train(self, text, output, settings):
        output = Location.of(output)
        objective = Classification() if settings.is_classifier else Embeddings()
        read = partial(read_file, text, ours=[output])
        return train_model(self, objective, read, output, settings)


def read_file(text, reading, folder, learnt=frozenset(), slots=1, ours=()):
    stats = InputStats()
    for listed in list_input([Location.of(text)], reading, list(ours)).files:
        files = listed.without(learnt, reading)
        stats.learnt_files += len(listed.files) - len(files.files)
        if scan := Scan.of(files, reading):
            stats.whole_files += files.digests(reading, scan.reading.column)
            for task in plan_splits(files.files, slots):
                stats.add(read_splits(folder, scan, task))
    return stats

"""A training job for spark-submit, whose right model is known."""

from dataclasses import dataclass
from pathlib import Path

from tests.support.commands import PROJECT, QUICK_JVM, start
from tests.support.servers import LOOPBACK

# Each of the last rounds lasts long enough to be interrupted in its middle.
SETTINGS = {"dim": 64, "epochs": 2, "rounds_per_epoch": 1, "workers": 2, "threads": 1}
SETTINGS |= {"frequent_threshold": 0, "negatives": 15, "window": 8}


@dataclass
class Job:
    corpus: Path
    version: str  # of the model that an undisturbed local run gives

    def start(self, master, output, *more, conf=(), env=None, **changes):
        settings = {"input": self.corpus, "output": output, **SETTINGS, **changes}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        conf = [f"spark.driver.host={LOOPBACK}", "spark.ui.enabled=false", *conf]
        conf += [f"spark.executor.extraJavaOptions={QUICK_JVM}"]
        spark = ["--master", master, *(part for setting in conf for part in ("--conf", setting))]
        return start("spark-submit", *spark, PROJECT / "jobs" / "train.py", *flags, *more, env=env)

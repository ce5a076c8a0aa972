"""The plan as it is shown before training."""

from dataclasses import dataclass
from typing import Any

from sisg_spark.display.units import counted, show_bytes
from sisg_spark.executors import Resources
from sisg_spark.settings import as_flags
from sisg_spark.training.checkpoint import plan_figures
from sisg_spark.training.costs import Costs
from sisg_spark.training.plan import Plan


@dataclass(frozen=True, kw_only=True)
class Summary:
    corpus: dict[str, Any]
    settings: dict[str, Any]
    automatic: dict[str, str]
    costs: Costs
    plan: Plan
    threads: int
    resources: Resources
    work_folder: str
    first_sentence: str = ""
    note: str = ""

    def to_json(self) -> dict[str, Any]:
        needs = {
            "model_bytes": self.costs.model_bytes,
            "worker_memory_bytes": self._memory,
            "round_traffic_bytes": self._traffic,
        }
        plan = plan_figures(self.plan, self.settings, self.automatic, self.threads)
        return {"corpus": self.corpus, "settings": self.settings, "plan": plan | needs}

    def text(self) -> str:
        lines = [*self._corpus_lines().items(), *self._choices(), *self._run_lines().items()]
        shown = [f"  {name:<12} {value}" for name, value in lines if value]
        return "\n".join(["Plan", *shown])

    @property
    def _memory(self) -> int:
        return self.costs.worker_bytes(max(self.plan.largest_shares.values()), self.threads)

    @property
    def _traffic(self) -> int:
        shares = self.plan.largest_shares
        return max(self.costs.traffic_bytes(shares[workers], workers) for workers in shares)

    def _corpus_lines(self) -> dict[str, str]:
        corpus = self.corpus
        inputs = [_described(source) for source in corpus["inputs"]]
        if corpus["skipped_files"]:
            inputs.append(f"{counted(corpus['skipped_files'], 'file')} skipped")
        sample = f", starting: {self.first_sentence}" if self.first_sentence else ""
        rare_tokens = counted(corpus["rare_tokens"], "rare token")
        joined = corpus["joined_tokens"]
        lines = {
            "input": "; ".join(inputs),
            "rows": f"{corpus['rows']:,}{sample}" if corpus["rows"] else "",
            "tokens": f"{corpus['tokens']:,} in {counted(corpus['sentences'], 'sentence')}",
            "joined": f"{joined:,} tokens, into phrases or compounds" if joined else "",
            "words": f"{corpus['words']:,}, leaving out {rare_tokens}",
        }
        if "labels" in corpus:
            labels = f"{corpus['labels']:,} on {counted(corpus['labelled_rows'], 'row')}"
            unlabelled = counted(corpus["unlabelled_rows"], "row")
            return lines | {"labels": f"{labels}, leaving out {unlabelled} with none"}
        rows = f"{corpus['ngram_rows']:,} for {counted(corpus['ngrams'], 'n-gram')}"
        return lines | {"n-gram rows": f"{rows}, collision rate {corpus['collision_rate']:.1%}"}

    def _choices(self) -> list[tuple[str, str]]:
        """List the settings that were chosen to suit this corpus."""
        return [
            ("chosen", f"{as_flags({name: self.settings[name]})}, as {reason}")
            for name, reason in self.automatic.items()
            if reason
        ]

    def _run_lines(self) -> dict[str, str]:
        plan, resources = self.plan, self.resources
        executors = counted(resources.executors, "executor")
        cores = counted(resources.cores, "core")
        return {
            "workers": f"{plan.workers} on {executors} of {cores} ({self._why_these_workers()})",
            "threads": f"{self.threads} in each worker",
            "rounds": f"{len(plan.rounds):,} in all, {plan.rounds_per_epoch} in an epoch",
            "memory": f"{show_bytes(self._memory)} for each worker; "
            f"an executor has {show_bytes(resources.memory)} for Python",
            "traffic": f"at most {show_bytes(self._traffic)} in a round; "
            f"the weights are {show_bytes(self.costs.model_bytes)}",
            "work folder": self.work_folder,
            "note": self.note,
        }

    def _why_these_workers(self) -> str:
        if "workers" not in self.automatic:
            return "as asked"
        if self.plan.workers > self.resources.executors:
            return "auto: so that a slice fits"
        if self.plan.workers == self.resources.executors:
            return "auto: one for each executor"
        return "auto: more would not be faster"


def _described(source: dict[str, Any]) -> str:
    path = source.get("path")
    parts = [f"{source['format']} {path}" if path else source["format"]]
    if source.get("version") is not None:
        parts.append(f"version {source['version']}")
    if "files" in source:
        parts.append(counted(source["files"], "file"))
    if source.get("pruned_files"):
        parts.append(f"{source['pruned_files']:,} more ruled out by --where")
    if source["format"] != "text":
        parts.append(f"column {', '.join(source['columns'])}")
    return ", ".join(parts)

#!/bin/sh
# spark-submit for a large job. Give it the rest of the command, whose own options win.
# These are flags because --properties-file would replace the cluster's spark-defaults.conf.
# A few large executors beat many small ones. The weights live in Python, outside the JVM's heap.
exec spark-submit \
  --conf spark.executor.instances=64 \
  --conf spark.executor.cores=16 \
  --conf spark.executor.memory=8g \
  --conf spark.executor.memoryOverhead=24g \
  --conf spark.driver.memory=2g \
  --conf spark.driver.memoryOverhead=2g \
  "$@"

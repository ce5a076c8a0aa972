"""Train a model: spark-submit [Spark's options] jobs/train.py --input PATH --output MODEL"""

import sys

from sisg_spark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))

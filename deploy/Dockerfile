# An image for Spark on Kubernetes. From the project's root:
#   docker build -f deploy/Dockerfile -t IMAGE .
FROM python:3.11-slim-bookworm

RUN apt-get update \
 && apt-get install -y --no-install-recommends default-jre-headless procps tini \
 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /src/
COPY sisg_spark /src/sisg_spark
RUN pip install --no-cache-dir -c /src/constraints.txt /src && rm -r /src
COPY jobs/train.py deploy/entrypoint.sh /opt/sisg/

ENV SPARK_HOME=/usr/local/lib/python3.11/site-packages/pyspark
RUN useradd --uid 185 --create-home spark
USER 185
WORKDIR /home/spark
ENTRYPOINT ["tini", "-s", "--", "bash", "/opt/sisg/entrypoint.sh"]

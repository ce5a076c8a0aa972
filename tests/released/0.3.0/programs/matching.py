# docs/matching.md
# extended
# prints: cluster
import sisg_spark

sisg = sisg_spark.register(spark, "model")

matches = sisg.match(offers, products, "title", "name", k=3, min_similarity=0.4)
matches.select("left.title", "right.name", "similarity", "rank").show()

matches = sisg.match(
    accounts, customers, ["holder", "address"], ["name", "street"], k=1, within=("nation", "country")
)
matches.select("left.holder", "right.name", "similarity").show()

clustered = sisg.duplicates(customers, ["name", "street"], within="country")
clustered.groupBy("cluster").agg({"name": "collect_list"}).show()

sisg.register_search("find_product", products, "name", key="id")
spark.sql("SELECT find_product('celo bow', 5)").show()

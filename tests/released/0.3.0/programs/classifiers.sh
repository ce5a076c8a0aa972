# docs/classifiers.md
# prints: precision at 1
# prints: compressed
sisg predict lid.176.ftz "ein Satz" -k 3
sisg import lid.176.ftz --output languages   # a model's folder, which can be published

sisg train --input tickets.csv --column text --label team --output router
sisg predict router "my card was swallowed"
sisg train supervised -input cooking.train -output tags

sisg evaluate router --labelled test.csv --column text --label team
sisg report router --labelled test.csv --column text --label team --output router.html
sisg publish router --to routers --labelled test.csv --column text --label team
sisg export router --output router.bin
sisg compress router --output small-router --labelled test.csv --column text --label team

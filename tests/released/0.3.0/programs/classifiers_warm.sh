# docs/classifiers.md
# extended
sisg train --input tickets.csv --column text --label team --warm-start model --output warm-router

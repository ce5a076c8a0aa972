# docs/retraining.md
# extended
# Once: train the first version, and publish it.
sisg train --input text/ --output new --dim 20
sisg publish new --to words

# Every day: learn only the new text.
sisg train --input today/ --output new --overwrite --update words
sisg publish new --to words

# Now and then: train on all the text again, starting from the current version.
sisg train --input text/ --output new --overwrite --warm-start words --epochs 1 --lr 0.025
sisg drift words new
sisg publish new --to words --dry-run
sisg publish new --to words
sisg rollback words

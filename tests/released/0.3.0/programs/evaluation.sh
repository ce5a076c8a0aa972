# docs/evaluation.md
# extended
sisg evaluate model --against older                       # each model's loss and gain, on its own held-out text
sisg evaluate model --against older --held-out today.txt  # the loss of both on your text
sisg evaluate model --misspellings typos.txt -k 5

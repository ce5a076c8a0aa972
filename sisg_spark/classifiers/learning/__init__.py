"""Training a classifier. `objective.py` is the entrance, and `kernels/sgd.py` has the equations.

recipe        the few settings that shape learning
resolution    chooses those that the user left open, with `tuning`
features      the rows that each word stands for
first_weights the weights before any training
replica       weights in memory, and their training on some rows
calibration   scores held-out rows, and finds the temperature
trainer       the jobs of a round. `run` is what their tasks are given, and `costs` what they take
worker        trains a slice; `merge` joins the workers' results; `weight_files` stores them
output        writes the model
pretrained    starts from word vectors
"""

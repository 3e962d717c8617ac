"""Does a robust classifier keep its accuracy when the features that it is later shown are noisier?"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from pyfw_wdro.learn import LogisticRegression

X, y = load_breast_cancer(return_X_y=True)
train, test, train_labels, test_labels = train_test_split(X, y, test_size=0.5, random_state=0)
noise = np.random.default_rng(0).standard_normal((20, *test.shape)) * train.std(axis=0)

print("radius  accuracy at a noise of 0, 0.5, 1 and 2 deviations")
for radius in (0, 0.01, 0.1, "auto"):
    model = LogisticRegression(radius).fit(train, train_labels)
    scores = [
        np.mean([model.score(test + size * each, test_labels) for each in noise]) for size in (0, 0.5, 1, 2)
    ]
    print(f"{model.radius_:<7}", *(f"{score:.3f}" for score in scores))

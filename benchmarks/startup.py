"""Whole-process times of small jobs. Run `python -m benchmarks.startup`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import duration, machine, print_header, print_row

GRID_SEARCH = """
import pickle
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
X, test_X, y, test_y = train_test_split(*load_iris(return_X_y=True), random_state=0)
search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)}).fit(X, y)
print(search.score(test_X, test_y))
pickle.dump(search.best_estimator_, open("model.pickle", "wb"))
"""
UNPICKLE = """
import pickle, numpy
rows = numpy.loadtxt("rows.csv", delimiter=",")
print(pickle.load(open("model.pickle", "rb")).predict(rows))
"""


def main():
    print(machine())
    print_header("command", "nearkin", "scikit-learn script", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.csv").write_text("5.1,3.5,1.4,0.2\n6.7,3.0,5.2,2.3\n")
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def seconds(*arguments, runs=5):
            times = []
            for _ in range(runs):
                start = time.perf_counter()
                command = [sys.executable, *arguments]
                subprocess.run(
                    command, cwd=folder, env=environment, check=True, capture_output=True
                )
                times.append(time.perf_counter() - start)
            return min(times)

        grid, train = seconds("-c", GRID_SEARCH), ("-m", "nearkin", "train", "iris")
        for name, ours, theirs in [
            ("`nearkin train iris`, first run", seconds(*train, runs=1), grid),
            ("`nearkin train iris`", seconds(*train), grid),
            (
                "`nearkin predict`, two rows",
                seconds("-m", "nearkin", "predict", "iris.knn", "rows.csv"),
                seconds("-c", UNPICKLE),
            ),
        ]:
            print_row(name, duration(ours), duration(theirs), f"{theirs / ours:.2f}x")
        print_row("`nearkin --help`", duration(seconds("-m", "nearkin", "--help")), "", "")
        print_row("`import nearkin`", duration(seconds("-c", "import nearkin")), "", "")


if __name__ == "__main__":
    main()

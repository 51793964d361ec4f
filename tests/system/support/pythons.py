"""The builds of conda's CPython that scripts/conda installs."""
import os
import pathlib

import pytest

FOLDER = pathlib.Path(os.environ.get("CELLAR_PYTHONS", "/opt/cellar-pythons"))


def find(name):
    path = FOLDER / name / "bin/python"
    if not path.exists():
        pytest.skip(f"{path} is missing: run scripts/conda")
    return path


def science():
    """It has DuckDB, joblib, NumPy, polars, psutil, pyarrow, scikit-learn, tqdm and XGBoost."""
    return find("science")


def lab():
    """It has IPython 9, ipykernel 7, JupyterLab, widgets, Plotly, papermill and jupytext."""
    return find("lab")

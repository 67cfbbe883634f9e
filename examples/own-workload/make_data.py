"""Writes scikit-learn's breast cancer data beside this file, dealt to ten made-up hospitals."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer

cancer = load_breast_cancer(as_frame=True)
table = cancer.data.assign(
    diagnosis=cancer.target_names[cancer.target],
    hospital=[f"Hospital {'ABCDEFGHIJ'[row % 10]}" for row in cancer.data.index],
)
table.to_csv(Path(__file__).with_name("patients.csv"), index_label="patient id")

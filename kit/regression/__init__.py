"""Running the notebooks, and reproducing the reports on the real libraries."""

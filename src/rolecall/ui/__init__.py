"""The review page: a local server over `Review`, and the files that the browser runs."""

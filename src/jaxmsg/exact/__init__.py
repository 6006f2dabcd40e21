"""Analysis of finite games with no sampling. No learner reads what is built here."""

"""The linear model of single genes."""

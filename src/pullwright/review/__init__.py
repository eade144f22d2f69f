"""Change, evidence, reviewers, proof, reflection, judge, gate."""

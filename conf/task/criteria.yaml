# @package _global_
defaults:
  - override /mode: category

task:
  _target_: dualjudge.tasks.CriteriaTask

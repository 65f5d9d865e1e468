# @package _global_
# Both scales and both modes over JudgeBench, as four runs of one MLflow experiment:
#   python run.py experiment=judgebench_sweep provider=openai data.max_samples=50
defaults:
  - override /data: judgebench

project: judgebench

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scale: 1-5,1-10
      mode: category,per_sample

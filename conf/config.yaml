defaults:
  - _self_
  - provider: local
  - data: sample
  - scale: 1-10
  - mode: per_sample
  - method: batch
  - aggregator: dual
  - tracking: mlflow
  - task: judge  # After mode, which task=criteria overrides.
  - experiment: null

project: default  # A folder in output_dir, and an MLflow experiment.
run_name: null  # A name for this result in the run's history, such as a release.
output_dir: outputs  # Where runs, the reply cache and the MLflow store go.
seed: 0  # Draws samples, orders and folds, so that a run can be repeated.
orders: both  # Which orders to show a pair in: both, one (A first), or adaptive (both if close).
adaptive_margin: 0.25  # A pair is close where its first margin is nearer zero than this.
reference: none  # A reference answer for the judge: solve (it writes one), or column (the data's).
cache: true  # Keep every reply: true, false, or files (one each, for network file systems).
max_cost: null  # US dollars for a run, over all its commands. It starts again with new data or answers.
estimate: false  # True makes no call, and prints what the command would cost. For any task.
check_judge: true  # Test the judge on 20 easy cases before a gate passes on its verdicts.
prompts: null  # A folder of templates, which replace the built-in ones by file name.
python_path: null  # A folder with your own modules. With a settings file, it is that file's folder.
reason_language: null  # The language of the judge's reasons, as in German.
labels: null  # A labels.csv from a run's report, or a [list] of them. It needs no call.
min_agreement: null  # From 0 to 1. Where the judge agrees less with random labels, the exit status is 3.
certify: null  # As in 0.85, to find the verdicts that agree with people that often. Or a certificate.json.

compare:  # For task=compare, and task=grade on systems. rank and judge read baseline, gate and tolerance.
  systems: null  # A [list] of files of answers, or one YAML file that names the systems.
  answers: auto  # auto asks again the systems that may have changed, fresh asks all, and reuse none.
  samples: 1  # How many times to ask a model, a function or a service each question.
  baseline: null  # The system to compare the others with. Null is the first. task=grade also takes previous.
  accept: false  # With task=grade and baseline=previous, true makes this result the new baseline.
  gate: null  # not_worse or better. Where a system fails it, the exit status is 3.
  tolerance: 0.1  # not_worse fails a win rate this far under 0.5, or a mean score this far down.
  pairs: baseline  # Compare each system with the baseline. Or all, for every pair of systems.
  stop: never  # Or decided, to stop paying once the result is clear for every system.

grade:  # For task=grade.
  rubric: null  # A YAML file, or a built-in rubric's name. Null uses the data's, or the judge's own.
  threshold: null  # A response passes at this score or above. Null is the rubric's, or else 0.5.
  min_score: null  # From 0 to 1. Where the mean is lower, the exit status is 3.
  min_pass_rate: null  # From 0 to 1. Where fewer responses pass, the exit status is 3.
  max_breach_rate: null  # The share that may break a must_pass rule. Null is 0 if the run has a gate.
  human_score: null  # The column of people's scores, if it isn't named human_score.
  human_scale: null  # The range of those scores, as in 1-5. Null is the rubric's levels, or else 0-1.

detect:  # For task=detect.
  pack: null  # A file; accuracy, helpfulness or safety; or a [list]. Null is those three.
  threshold: null  # From 0 to 1. It replaces every detector's own threshold.
  on_error: null  # pass or flag, where a judge fails. It replaces every detector's own value.
  short_circuit: true  # Ask no judge about a response that a keyword or pattern has flagged.
  repeats: 1  # How many times to ask each judge.
  max_flag_rate: null  # From 0 to 1. Above it, the exit status is 3.
  split_pairs: false  # Read pairs, and check both responses. One that lost counts as bad.

calibrate:  # For task=calibrate.
  judges: null  # A [list] of run folders, or of files of recorded verdicts.
  max_labels: null  # Fit to only this many of the labels, drawn by seed. All still test the panel.
  picked: null  # A label_next.csv that you have filled in, or a [list] of them.
  panel: null  # An earlier run's panel.json, to apply in place of fitting one.
  shared_only: false  # Where the judges saw different pairs, go on with those that all saw.
  label_next: 20  # How many pairs to suggest for labelling.

collect:  # For task=collect.
  arm: null  # Which verdict to compare, such as fuzzy or cascade. Null is each run's main one.
  max_weight: null  # A value or a [list], to recompute dual runs with, from their stored records.
  half_life: null  # The same for aggregator.half_life.

hydra:
  # A single run has Hydra write nothing. A sweep leaves its multirun.yaml in output_dir.
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${user_path:${output_dir}}/.sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
  callbacks:
    sweep_folder:
      _target_: dualjudge.cli.sweep.SweepFolder
  hydra_logging:  # A sweep prints its own line for each job.
    loggers:
      hydra: {level: WARNING}
      hydra_plugins.hydra_joblib_launcher: {level: WARNING}
  job_logging:
    formatters:
      simple:
        class: dualjudge.masking.MaskingFormatter
        format: "Warning: %(message)s"
    handlers:
      console:
        stream: ext://sys.stderr
      file:
        delay: true
    root:
      level: WARNING
      handlers: [console]

# Does a window of under 30 s cost accuracy? The test sets are large, so that a point of WER can be seen.
name: window
target: kin
languages:
  kin: {corpus: ../../shared/speech/kin, split: {train: 0.6, validation: 0.04, test: 0.36}}
  yor: {corpus: ../../shared/speech/yor, split: {train: 0.54, validation: 0.06, test: 0.4}}
experiments:
  - &kin
    name: kin-compact
    model: openai/whisper-tiny
    target_hours: [0.5]
    seeds: [0, 1, 2]
    training: {epochs: 3}
  - {<<: *kin, name: kin-short, window: short}
  - {<<: *kin, name: kin-30, window: 30}
  - &yor {<<: *kin, name: yor-compact, target: yor, target_hours: [0.35]}
  - {<<: *yor, name: yor-short, window: short}
  - {<<: *yor, name: yor-30, window: 30}

models:
  - name: results
    description: Corpus WER and CER for each experiment, source, pair of volumes and seed.
    data_tests:
      - one_value_per:
          name: one_model_for_each_cell
          arguments: {value: model, keys: [experiment, source, source_hours, target_hours, seed]}
      - one_value_per:
          name: one_test_set_size_for_each_target
          arguments: {value: test_utterances, keys: [target]}

  - name: leaderboard
    description: Each arm's mean over seeds, placed by validation WER within its experiment and target volume.
    data_tests:
      - one_value_per:
          name: arms_have_equally_many_seeds
          arguments: {value: seeds, keys: [experiment]}

  - name: gains
    description: The points of test WER and CER that each source saves against the target-only baseline.
    columns:
      - name: wer_gain
        data_tests:
          - not_null:
              name: every_arm_has_a_baseline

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

  - name: wer_by_volume
    description: The relatedness paper's WER tables. Each source at each target volume, over source volumes and seeds.
    data_tests:
      - counts_every_result:
          name: every_model_is_in_one_cell

  - name: wer_by_source
    description: The Warlpiri paper's WER table. Each source, zero-shot and at the largest target volume.
    data_tests:
      - one_value_per:
          name: sources_are_compared_at_one_volume
          arguments: {value: target_hours, keys: [experiment]}

  - name: speaker_errors
    description: Each arm's test WER and CER for each speaker, over its seeds.
    data_tests:
      - adds_up_to_leaderboard:
          name: speakers_add_up_to_the_corpus_wer

  - name: score_history
    description: Each arm's test scores at each time that the results changed, with the test set they were on.
    data_tests:
      - one_value_per:
          name: a_snapshot_has_one_test_set_for_each_target
          arguments: {value: test_set, keys: [snapshot, target]}

# Florian et al., "Evaluating the Effect of Linguistic Relatedness on Cross-Lingual Transfer in Large Multilingual
# Automatic Speech Recognition": all six factors. docs/papers.md says where the data comes from, what is chosen
# where the paper is silent, and how to shrink it.
name: relatedness
target: kln
languages:
  kln: {corpus: "hf://datasets/Anv-ke/Kalenjin", download_hours: all, group: related}
  luo: {corpus: "hf://datasets/Anv-ke/Dholuo", download_hours: all, group: related}
  mas: {corpus: "hf://datasets/Anv-ke/Maasai", download_hours: all, group: related}
  kik: {corpus: "hf://datasets/Anv-ke/kikuyu", download_hours: all, group: unrelated}
  som: {corpus: "hf://datasets/Anv-ke/Somali", download_hours: all, group: unrelated}
  lug: {corpus: "hf://datasets/google/WaxalNLP/lug_asr", download_hours: all}
  nyn: {corpus: "hf://datasets/google/WaxalNLP/nyn_asr", download_hours: all, group: related}
  xog: {corpus: "hf://datasets/google/WaxalNLP/sog_asr", download_hours: all, group: related}
  ach: {corpus: "hf://datasets/google/WaxalNLP/ach_asr", download_hours: all, group: unrelated}
  orm: {corpus: "hf://datasets/google/WaxalNLP/orm_asr", download_hours: all, group: unrelated}
filters: {max_seconds: 30}
split: {by: utterance, shared_sentences: true, train: 0.85, validation: 0.05, test: 0.1}
similarity:
  encoders: []
statistics: {equivalence_bound: 5}
experiments:
  - &first
    name: f1
    model: openai/whisper-small
    method: full
    sources: [luo, mas, kik, som]
    source_hours: [1, 10, 70]
    target_hours: [0, 1, 10, 70]
    window: 30
    training: &training
      schedule: cosine
      weight_decay: 0.01
      precision: bf16
      patience: 4
      effective_batch_size: 16
      gradient_checkpointing: true
      optimizer: adamw_8bit
      bpe_dropout: 0
      learning_rate: [1e-5, 5e-5]
      up_to_hours:
        1: {epochs: [10, 20], evaluate_every: 50}
        10: {epochs: [5, 10], evaluate_every: 250}
        70: {epochs: [3, 5], evaluate_every: 1000}

  - <<: *first
    name: f2-lora
    method: lora
    training:
      <<: *training
      lora_modules: [q_proj, v_proj, out_proj, fc1, fc2]
      lora_frozen_layers: 3
      lora_alpha: 16
      lora_dropout: 0.05
      up_to_hours:
        1: {lora_rank: 16, learning_rate: [5e-4, 1e-3], epochs: [10, 20], evaluate_every: 50}
        10: {lora_rank: 32, learning_rate: [3e-4, 1e-3], epochs: [5, 10], evaluate_every: 250}
        70: {lora_rank: 64, learning_rate: [2e-4, 5e-4], epochs: [3, 5], evaluate_every: 1000}

  - <<: *first
    name: f3-dholuo
    target: luo
    sources: [kln, mas, kik, som]

  - <<: *first
    name: f4-chain
    sources: [[luo, mas]]
    compare_with: f1

  - <<: *first
    name: f5-luganda
    target: lug
    sources: [nyn, xog, ach, orm]
    source_hours: [1, 10, 25]
    target_hours: [0, 1, 10, 25]

  - <<: *first
    name: f6-whisper-large
    model: openai/whisper-large-v3
    training:
      <<: *training
      learning_rate: [5e-6, 2e-5]

  - <<: *first
    name: f6-xls-r
    model: facebook/wav2vec2-xls-r-300m
    training:
      <<: *training
      effective_batch_size: 32
      gradient_checkpointing: false
      optimizer: adamw
      learning_rate: [1e-4, 3e-4]
      up_to_hours:
        1: {epochs: [50, 100], evaluate_every: 100}
        10: {epochs: [15, 30], evaluate_every: 250}
        70: {epochs: [5, 10], evaluate_every: 1000}

  - <<: *first
    name: f6-omniasr
    model: hf-audio/omniasr-ctc-7b-v2
    training:
      <<: *training
      batch_size: 1
      gradient_checkpointing: false
      learning_rate: [5e-6, 2e-5]

# Mylvaganam et al., "Which Languages Transfer Best to Warlpiri? A Similarity-Based Study for Low-Resource ASR".
# docs/papers.md says where the data comes from, what is chosen where the paper is silent, and how to shrink it.
name: warlpiri
target: wbp
languages:
  wbp:
    corpus: data/wbp
    glottocode: warl1254
    # PHOIBLE's inventory 2861.
    phonemes: t ʈ ȶ k p n ɳ ȵ ŋ m l ɭ ȴ r ɻ j w i iː u uː a aː ɽ
    filters: {min_snr_db: 10}
    split: {by: utterance, shared_sentences: true, train: 1h, validation: 15min, test: 15min}
  asm: {corpus: data/fleurs/as_in}
  hin: {corpus: data/fleurs/hi_in}
  tam: {corpus: data/fleurs/ta_in}
  tel: {corpus: data/fleurs/te_in}
  mal: {corpus: data/fleurs/ml_in}
  fin: {corpus: data/fleurs/fi_fi}
  mri: {corpus: data/fleurs/mi_nz}
  jav: {corpus: data/fleurs/jv_id}
  swh: {corpus: data/fleurs/sw_ke}
  eng: {corpus: data/fleurs/en_us}
  jpn: {corpus: data/fleurs/ja_jp}
split: {by: corpus}
similarity:
  language_id: speechbrain/lang-id-voxlingua107-ecapa
  preselect: {top: 9, bottom: 2}
  encoders: [speechbrain/lang-id-voxlingua107-ecapa, facebook/wav2vec2-base-960h, facebook/wav2vec2-large-xlsr-53]
  sentence_encoder: none
  utterances: 2500
experiments:
  # Its baseline is the paper's "multilingual" Whisper.
  - name: transfer
    model: openai/whisper-small
    method: full
    sources: [asm, hin, tel, tam, eng, fin, jav, jpn]
    source_hours: [all]
    target_hours: [0, all]
    window: 30
    training: &training
      epochs: 10
      batch_size: 2
      learning_rate: 1e-5
      warmup: 0.1
      schedule: linear
      weight_decay: 0
      evaluate_every: 200
      bpe_dropout: 0

  - name: monolingual
    model: openai/whisper-small
    method: scratch
    target_hours: [all]
    window: 30
    training: *training

  - name: xlsr-53
    model: facebook/wav2vec2-large-xlsr-53
    target_hours: [all]
    training:
      <<: *training
      learning_rate: 1e-4

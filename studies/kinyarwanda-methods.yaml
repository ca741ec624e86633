# LoRA, a chain, CTC and a larger Whisper, each briefly. The corpora are described in docs/performance.md.
name: kinyarwanda-methods
target: kin
languages:
  kin: {corpus: ../../shared/speech/kin}
  swh: {corpus: ../../shared/speech/swh}
  lin: {corpus: ../../shared/speech/lin}
experiments:
  - name: lora
    model: openai/whisper-tiny
    method: lora
    sources: [swh, [swh, lin]]
    source_hours: [0.1]
    target_hours: [0, 0.25]
    training: {epochs: 3}
  - name: ctc
    model: facebook/wav2vec2-base-960h
    sources: [swh]
    source_hours: [0.05]
    target_hours: [0, 0.15]
    training: {epochs: 3, batch_size: 1}
  - name: small
    model: openai/whisper-small
    target_hours: [0.1]
    training: {epochs: 1}

# Which language helps Kinyarwanda? The corpora are described in docs/performance.md.
name: kinyarwanda
target: kin
languages:
  kin: {corpus: ../../shared/speech/kin}
  swh: {corpus: ../../shared/speech/swh, group: related}
  lin: {corpus: ../../shared/speech/lin, group: related}
  yor: {corpus: ../../shared/speech/yor, group: unrelated}
  pcm: {corpus: ../../shared/speech/pcm, group: unrelated}
similarity:
  encoders: [openai/whisper-tiny, facebook/wav2vec2-base-960h]
experiments:
  - name: full
    model: openai/whisper-tiny
    method: full
    sources: [swh, lin, yor, pcm, [swh, lin]]
    source_hours: [0.5]
    target_hours: [0, 0.25, 0.75]
    seeds: [0]
    training: {epochs: 3}

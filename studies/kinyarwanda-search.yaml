# Eight sources as a full grid, and by halving. The corpora are described in docs/performance.md.
name: kinyarwanda-search
target: kin
languages:
  kin: {corpus: ../../shared/speech/kin}
  swh: {corpus: ../../shared/speech/swh}
  lin: {corpus: ../../shared/speech/lin}
  yor: {corpus: ../../shared/speech/yor, group: unrelated}
  pcm: {corpus: ../../shared/speech/pcm}
  rw: {corpus: ../../shared/speech/common-voice/rw}
  lg: {corpus: ../../shared/speech/common-voice/lg}
  fi: {corpus: ../../shared/speech/common-voice/fi}
  en: {corpus: ../../shared/speech/common-voice/en}
similarity: {encoders: [openai/whisper-tiny], utterances: 20}
experiments:
  - &grid
    name: grid
    model: openai/whisper-tiny
    sources: [swh, lin, yor, pcm, rw, lg, fi, en]
    source_hours: [0.08]
    target_hours: [0, 0.2]
    seeds: [0, 1]
    training: {epochs: 3}
  - {<<: *grid, name: halving, search: halving}

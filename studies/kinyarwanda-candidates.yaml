# A check of the similarity measures: `rw` is Kinyarwanda in other voices, and `lg` is a close relative.
# The first five corpora were recorded with one app, and the rest are from Common Voice.
name: kinyarwanda-candidates
target: kin
languages:
  kin: {corpus: ../../shared/speech/kin}
  swh: {corpus: ../../shared/speech/swh}
  lin: {corpus: ../../shared/speech/lin}
  yor: {corpus: ../../shared/speech/yor}
  pcm: {corpus: ../../shared/speech/pcm}
  rw: {corpus: ../../shared/speech/common-voice/rw}
  lg: {corpus: ../../shared/speech/common-voice/lg}
  as: {corpus: ../../shared/speech/common-voice/as}
  hi: {corpus: ../../shared/speech/common-voice/hi}
  ta: {corpus: ../../shared/speech/common-voice/ta}
  fi: {corpus: ../../shared/speech/common-voice/fi}
  ja: {corpus: ../../shared/speech/common-voice/ja}
  en: {corpus: ../../shared/speech/common-voice/en}
similarity:
  encoders: [openai/whisper-tiny, openai/whisper-base, facebook/wav2vec2-base-960h]
  utterances: 85
  rank_by: [audio, text]
experiments: []

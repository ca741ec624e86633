"""The corpus formats, in the order in which they are tried: the more particular layout comes first."""

FORMATS = (
    *("doreco", "common_voice", "fleurs", "kaldi", "lhotse", "parquet", "audio_folder", "nemo"),
    *("elan", "textgrid", "sidecar"),
)

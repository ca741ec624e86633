select
    experiment, target, source, source_group, source_hours, target_hours, speaker,
    count(*) // count(distinct seed) as utterances,
    (sum(words) // count(distinct seed))::bigint as words,
    100 * sum(word_errors) / sum(words) as wer,
    100 * sum(character_errors) / sum(characters) as cer
from {{ source('xfer', 'evaluations') }}
where split = 'test'
group by experiment, target, source, source_group, source_hours, target_hours, speaker
order by experiment, target_hours, source nulls first, source_hours, wer desc, speaker

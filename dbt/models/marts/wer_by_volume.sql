select
    experiment, target, source, source_group, target_hours,
    count(*) as models,
    avg(wer) as wer,
    min(wer) as lowest_wer,
    max(wer) as highest_wer
from {{ ref('results') }}
group by all
order by experiment, source nulls first, target_hours

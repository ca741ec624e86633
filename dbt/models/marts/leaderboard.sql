with arms as (
    select
        experiment, target, source, source_group, source_hours, target_hours,
        count(*) as seeds,
        avg(wer) as wer,
        avg(cer) as cer,
        avg(validation_wer) as validation_wer,
        avg(validation_cer) as validation_cer,
        first(model order by results.validation_wer, results.validation_cer, seed) as best_model
    from {{ ref('results') }} as results
    group by all
)

select
    *,
    -- The test set chooses nothing, and a tie goes to the arm with less training.
    row_number() over (
        partition by experiment, target_hours
        order by round(validation_wer, 9), round(validation_cer, 9), source_hours, source
    ) as place
from arms
order by experiment, target_hours, place

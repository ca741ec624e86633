{% test adds_up_to_leaderboard(model) %}
with totals as (
    select experiment, source, source_hours, target_hours, sum(wer * words) / sum(words) as wer
    from {{ model }}
    group by all
)

select arm.experiment, arm.source, arm.target_hours
from {{ ref('leaderboard') }} as arm
left join totals
    on (totals.experiment, totals.source, totals.source_hours, totals.target_hours)
    is not distinct from (arm.experiment, arm.source, arm.source_hours, arm.target_hours)
where totals.wer is null or abs(totals.wer - arm.wer) > 1e-6
{% endtest %}

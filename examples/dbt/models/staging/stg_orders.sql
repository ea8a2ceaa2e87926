select
    id as order_id,
    customer_id,
    ordered_at,
    status,
    total_cents / 100 as total
from {{ source('shop', 'orders') }}

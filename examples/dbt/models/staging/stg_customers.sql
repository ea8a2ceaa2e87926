select
    id as customer_id,
    first_name,
    email_hash,
    address__country as country
from {{ source('shop', 'customers') }}

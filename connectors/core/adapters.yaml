adapters:
  - from: crm.lead@1
    to: billing.customer@1
    anchor: email
    confidence: 0.9
    cost: 1
    rationale: A lead who is billed is a customer with the same email.
    transform: {email: email, name: name, external_id: id}

  - from: crm.contact@1
    to: billing.customer@1
    anchor: email
    confidence: 0.95
    cost: 1
    rationale: A contact who is billed is a customer with the same email.
    transform: {email: email, name: name, external_id: id}

  - from: crm.account@1
    to: billing.customer@1
    anchor: email
    confidence: 0.95
    cost: 1
    rationale: An account that has its own email is billed at it.
    transform: {email: email, name: name, external_id: id}
